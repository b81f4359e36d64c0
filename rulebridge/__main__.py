from rulebridge.cli import main

main(prog_name="rulebridge")
