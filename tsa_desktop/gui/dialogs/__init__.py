"""Dialogs that several pages and menus open."""
