from kinetrace.cli.main import main

main()
