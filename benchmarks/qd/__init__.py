"""Quality diversity beside pyribs and QDax, and Sodarace beside Box2D."""
