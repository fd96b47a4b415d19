"""A thin, typed layer over the official ExecuTorch exporter that checks what it exports."""
