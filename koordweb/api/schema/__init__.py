"""The OpenAPI schema: operations from the views, and components from the Structs that they answer with."""
