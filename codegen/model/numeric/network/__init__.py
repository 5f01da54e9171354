"""From a network's layers to what a chip runs: stages, their schedule, scales and error bound."""
