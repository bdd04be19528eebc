from oculo_cli.main import main

main()
