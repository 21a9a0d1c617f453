def on_import(module: object) -> None:
    return
