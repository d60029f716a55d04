from ledger.store import balance


def register(app):
    @app.get("/NAME", endpoint="NAME")
    def report():
        with app.sessions() as session:
            return {"balance": balance(session)}
