"""The fields of requests and answers, described for /docs."""
