"""The bodies of requests and responses, which the OpenAPI document is made from."""
