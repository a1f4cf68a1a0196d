"""The web console, its JSON API, and the intake of CloudEvents over HTTP."""
