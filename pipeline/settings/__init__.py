"""What the user said: options, presets and competition.toml."""
