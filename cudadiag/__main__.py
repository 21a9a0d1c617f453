from cudadiag.cli import main

main()
