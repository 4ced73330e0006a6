from driftline.cli.app import main

main()
