import click


@click.command()
@click.argument("query", nargs=-1, required=True)
def explain(query: tuple[str, ...]) -> None:
    """Explain an error number, an error name or a cause. Needs no GPU."""
    from cudadiag.pipeline.explaining import explain_text

    click.echo(explain_text(" ".join(query)))
