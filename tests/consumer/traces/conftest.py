import json

import pytest

from resource_consumer._traces.options import TraceOptions, parse_timezone
from resource_consumer._traces.trace import read_trace


@pytest.fixture
def read(tmp_path):
    def read(content, *, encoding="utf-8", timezone=None, **keys):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "export").write_bytes(text.encode(encoding))
        return read_trace(tmp_path / "export", TraceOptions(timezone=timezone and parse_timezone(timezone), **keys))

    return read
