"""Running the plugins: the cycle, nominees, binding, gangs and preemption."""
