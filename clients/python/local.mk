EXTRA_DIST += clients/python/pyproject.toml clients/python/hssrecon/py.typed \
	clients/python/hssrecon/__init__.py clients/python/hssrecon/client.py \
	clients/python/hssrecon/errors.py clients/python/hssrecon/kspace.py \
	clients/python/hssrecon/mrd.py clients/python/hssrecon/transport.py
