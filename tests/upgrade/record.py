"""Store a sample of the tasks that the release writes: `python -m tests.upgrade.record`."""

import json
import socket
from datetime import UTC, datetime
from pathlib import Path

from devtools.released import VERSION
from tests.upgrade.scene import released_scene

SAMPLE = Path(__file__).parents[1] / f"unit/data/released/{VERSION}.jsonl"

if __name__ == "__main__":
    with released_scene() as scene:
        scene.operator.stop()
        lines = [json.dumps({"kind": "Recording", "time": datetime.now(UTC).isoformat()})]
        for kind in ("ScheduledTask", "CronJob", "Job", "Pod"):
            for obj in scene.cluster.list(kind, "default"):
                del obj["metadata"]["managedFields"]
                lines.append(json.dumps({"kind": kind} | obj, separators=(",", ":")))
        text = "\n".join(lines).replace(str(scene.folder), "/data")
        SAMPLE.write_text(text.replace(f'"{socket.gethostname()}_', '"operator_') + "\n")
