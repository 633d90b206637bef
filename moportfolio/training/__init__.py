"""PPO and DQN training, which requires torch."""
