from widelane_cli import main

main()
