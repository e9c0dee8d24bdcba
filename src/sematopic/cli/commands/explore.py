"""`sematopic explore`."""

from typing import Annotated

from typer import Option

from sematopic.cli.options import CURRENT_DIRECTORY, RevisionOption, WorkspaceOption, open_workspace


def explore_documents(
    workspace: WorkspaceOption = CURRENT_DIRECTORY,
    port: Annotated[int, Option(min=1, max=65535, help="The port to serve on.")] = 5055,
    revision: RevisionOption = None,
) -> None:
    """Browse every document in Embedding Atlas, on this machine only."""
    import uvicorn

    from sematopic.cli.console import print_stdout
    from sematopic.integrations import embedding_atlas
    from sematopic.pipeline.revision_files import load_corpus, load_model
    from sematopic.workspace.reports import read_map_layout

    embedding_atlas.require_embedding_atlas()
    history = open_workspace(workspace).load_history()
    metadata = history.get_revision(revision)
    with embedding_atlas.open_listener(port) as listener:
        model, table = load_model(history, metadata), load_corpus(history, metadata)
        layout = read_map_layout(history, metadata, metadata.report)
        documents = embedding_atlas.build_atlas_table(model, table, metadata.report, layout)
        config = uvicorn.Config(embedding_atlas.create_atlas_app(documents), log_level="error")
        print_stdout(
            f"Revision {metadata.number}, {len(documents):,} documents: http://{embedding_atlas.HOST}:{port}",
            "Press Ctrl+C to stop.",
        )
        uvicorn.Server(config).run([listener])
