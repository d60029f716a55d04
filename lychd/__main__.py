from lychd.cli import main

main()
