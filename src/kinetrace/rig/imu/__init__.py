"""Body-worn IMUs: when they ran, where and how they sat, and how far to trust them."""
