"""Tables and figures. No truth or method imports them, so editing one recomputes nothing."""
