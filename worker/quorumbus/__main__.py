from quorumbus.cli import main

main(prog_name="quorumbus")
