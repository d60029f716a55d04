// The pages work without this. It remembers the session's path, and follows a switch.
const base = document.body.dataset.base;
const remembered = localStorage.getItem("base");
if (base) {
  localStorage.setItem("base", base);
  if (location.search.startsWith("?code=")) history.replaceState(null, "", location.pathname);
} else if (remembered && !location.pathname.startsWith(remembered)) {
  if (!document.getElementById("missing")) location.replace(`${remembered}/`);
}

async function follow(live, contact) {
  const usual = contact.textContent;
  for (;;) {
    await new Promise((resume) => setTimeout(resume, 500));
    try {
      const answer = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
      if (answer.status >= 500) throw new Error("a proxy has nobody to ask");
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const now = page.getElementById("live");
      if (!now) return location.replace(answer.url);
      if (now.innerHTML !== live.innerHTML) live.replaceChildren(...now.childNodes);
      contact.textContent = usual;
    } catch {
      contact.textContent = "The Vessel does not answer; it may be restarting. Trying again…";
    }
  }
}
const live = document.getElementById("live");
if (live) follow(live, document.getElementById("contact"));
