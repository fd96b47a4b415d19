"""What one run of the suite is asked to do, in the form in which it reaches each worker process."""

import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Settings:
    command: str
    cache: str
    flows: list[str]
    where: str
    modes: list[str]
    # A regular expression, searched for in FILE::FUNCTION[PARAMETERS].
    filter: str = ""
    sample: bool = False
    shard: int = 1
    shards: int = 1

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> "Settings":
        return cls(**json.loads(text))
