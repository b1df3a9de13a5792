"""`python tests/screenshot.py` draws page.png and home.png in docs/figures, from simulated studies."""

import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
from known_studies import a_limit, price_test, six_contexts
from playwright.sync_api import expect, sync_playwright
from serving import Server

import kernelbandits as kb

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
PEAKS = {"water": 25, "ethanol": 60, "toluene": 45, "DMF": 80}


def campaign(**settings):
    rng = np.random.default_rng(0)
    space = {"solvent": kb.Choice(list(PEAKS)), "temperature": kb.Real(30, 120, step=5), "hours": kb.Integer(1, 12)}
    baseline = {"solvent": "ethanol", "temperature": 60, "hours": 4}
    bandit = kb.Bandit(space, metrics=["yield"], baseline=baseline, rng=0, **settings)

    def measured(solvent, temperature, hours):
        mean = PEAKS[solvent] * math.exp(-(((temperature - 90) / 50) ** 2)) * hours / (hours + 1)
        return round(mean + rng.normal(0, 2), 1)

    bandit.observe(baseline, measured(**baseline))
    for _ in range(6):
        for trial in bandit.ask_batch(4):
            bandit.tell(trial, measured(**trial.params))
    bandit.ask_batch(3)
    return bandit


STUDIES = {"Coupling": campaign, "Spring prices": price_test, "Search threads": a_limit, "Banners": six_contexts}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for name, make in STUDIES.items():
            make(storage=Path(folder, f"{name}.db")).close()
        with Server(folder, "--title", "Our studies") as server:
            server.get("studies", wait=60)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 520})
            page.goto(server.url)
            page.screenshot(path=FIGURES / "home.png")
            page.set_viewport_size({"width": 1500, "height": 1100})
            page.get_by_role("link", name="Coupling").click()
            expect(page.locator("#findings")).to_be_visible(timeout=60_000)
            page.wait_for_load_state("networkidle")
            page.screenshot(path=FIGURES / "page.png")
