"""The GCN over projects: the published agent, and policy files of version 0.1."""
