"""What quorumbus is timed on besides the comparison: backlogs, sizes, features and commands."""
