"""Has exact_feedback.p4 run RCP."""

from p4fabric.app import App, Fabric
from p4fabric_lab.reproductions.building_blocks.exact_feedback.routes import install_routes


class ExactRcp(App):
    async def install(self, fabric: Fabric) -> None:
        await install_routes(fabric, is_xcp=False)
