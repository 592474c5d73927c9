"""How dqn runs: a compressed replay of single steps on the host, and learning between or beside play."""
