"""Prints the `tslock` crate's public API, from the pages that `cargo doc` has made.

rust_api.py target/doc/tslock
"""

import html
import re
import sys
from pathlib import Path

# What follows these is the same for every type, or comes from the compiler.
END = re.compile(r'<h2 id="(synthetic-implementations|blanket-implementations|foreign-impls)"')
SIGNATURE = re.compile(r'<(pre|h3|h4) class="(?:rust item-decl|code-header)">(.*?)</\1>', re.S)


def words(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>", "", markup).replace("<div", " <div")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def signatures(page: Path) -> list[str]:
    own = END.split(page.read_text())[0]
    found = [words(markup) for _, markup in SIGNATURE.findall(own)]
    # A trait's methods are not this crate's to choose.
    return list({line for line in found if not line.startswith(("fn ", "type ", "const "))})


def main() -> None:
    folder = Path(sys.argv[1])
    for page in sorted(folder.rglob("*.*.html")):
        if lines := signatures(page):
            print(page.relative_to(folder).with_suffix(""))
            print(*(f"    {line}" for line in sorted(lines)), sep="\n")


if __name__ == "__main__":
    main()
