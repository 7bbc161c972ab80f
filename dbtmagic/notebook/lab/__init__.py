"""The kernel's half of the JupyterLab extension. labextension/src/protocol.ts gives the messages' shapes."""
