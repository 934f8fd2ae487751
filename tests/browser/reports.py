"""Opens each command's report in headless Chromium: reports.py PROGRAM FOLDER.

It checks what only a browser knows, and leaves the pages and their screenshots in the folder.
"""

import html
import json
import re
import subprocess
import sys
from pathlib import Path

NAME = "<img src=x onerror=alert(1)>&amp;"
PAGES = {
    "diff": "diff --backend cuda-emulated --hook powersgd:rank=2 --bucket-cap-mb 0.004",
    "run": "run --hook dgc --model resnet50 --ranks 2",
    "names": "run --model names.csv --ranks 100",
    "mismatch": "run --hook bug-dgc-unequal-gather",
    "check": "check --hook bug-rebuild-scrambles-residual --cases 100",
    "repro": "repro --all",
    "train": "train --hook topk",
}

# The report allows no script, so it is measured from a page round it.
HARNESS = """<iframe width="{width}" height="900" srcdoc="{page}"></iframe><pre></pre><script>
onload = () => {{
  const view = frames[0], page = view.document;
  const all = selector => [...page.querySelectorAll(selector)];
  const outside = text => {{
    const own = text.getBoundingClientRect(), svg = text.ownerSVGElement.getBoundingClientRect();
    return own.left < svg.left - 1 || own.right > svg.right + 1
        || own.top < svg.top - 1 || own.bottom > svg.bottom + 1;
  }};
  document.querySelector("pre").textContent = JSON.stringify({{
    drawings: all("svg").filter(svg => svg.getBoundingClientRect().height > 20).length,
    clipped: all("svg text").filter(outside).map(text => text.textContent),
    scrolls: page.documentElement.scrollWidth > view.innerWidth,
    requests: view.performance.getEntriesByType("resource").length,
    foreign: all("img, script, link, iframe, a").length,
    background: view.getComputedStyle(page.body).backgroundColor,
    text: page.body.textContent,
  }});
}};
</script>"""


def chromium(folder, page, dark, *flags):
    # Chromium's own sandbox does not start as root, as in a container. The pages are our own.
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars"]
    command += ["--disable-background-networking", f"--user-data-dir={folder / 'profile'}"]
    command += [f"--blink-settings=preferredColorScheme={0 if dark else 1}", *flags, page.as_uri()]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


def look_at(folder, name, dark, width):
    page = folder / f"{name}.html"
    harness = folder / "harness.html"
    source = HARNESS.format(width=width, page=html.escape(page.read_text()))
    harness.write_text(f'<meta charset="utf-8">{source}')
    printed = re.search("<pre>(.*)</pre>", chromium(folder, harness, dark, "--dump-dom"), re.S)
    seen = json.loads(html.unescape(printed[1]))

    assert seen["drawings"] >= 2, name
    assert seen["clipped"] == [], (name, seen["clipped"])
    assert (seen["scrolls"], seen["requests"], seen["foreign"]) == (False, 0, 0), name
    assert (int(re.search(r"\d+", seen["background"])[0]) < 128) == dark, name
    assert (NAME in seen["text"]) == (name == "names"), name
    picture = folder / f"{name}-{'dark' if dark else 'light'}.png"
    chromium(folder, page, dark, f"--screenshot={picture}", "--window-size=1000,2400")


def main(program, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "names.csv").write_text(f"name,shape\n{NAME},8x8\n{'权' * 40},30x20\n{'W' * 90},[]\n")
    for name, words in PAGES.items():
        command = [program, *words.split(), "--report", f"{name}.html"]
        assert subprocess.run(command, cwd=folder, capture_output=True).returncode < 2, name
        look_at(folder, name, dark=False, width=1000)
        look_at(folder, name, dark=True, width=380)
    print(f"{len(PAGES)} reports are sound. Their screenshots are in {folder}.")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
