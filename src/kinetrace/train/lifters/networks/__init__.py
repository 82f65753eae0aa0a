"""Lifter architectures, one in each module. A recipe's `family` names the module whose `network_for` builds it."""
