"""Other tools' files, as configs and as workloads."""
