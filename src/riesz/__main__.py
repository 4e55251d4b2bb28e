from riesz.cli import main

main()
