"""Enough of a Couchbase node for the official SDKs to log in and work on documents.

The documents, their CAS and their expiry are a real memcached's.
"""
