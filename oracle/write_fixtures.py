"""Write every file in tests/fixtures from seeded weights. It needs no download.

python write_fixtures.py
"""

import argparse
from pathlib import Path

import fixtures_clip
import fixtures_convivit
import fixtures_image
import fixtures_sfmvit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "../tests/fixtures")
args = parser.parse_args()

fixtures_sfmvit.write_fixtures(args.out)
fixtures_convivit.write_fixtures(args.out)
fixtures_image.write_fixtures(args.out)
fixtures_clip.write_fixtures(args.out)
