"""The engine under both kinds of study: one store, one flow of pages, one export.

A kind of study is a `protocol.Protocol`. Only the modules in `web` need Flask.
"""
