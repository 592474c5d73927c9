"""How drqn runs: acting, a replay of sequences and learning, in one compiled loop on the device."""
