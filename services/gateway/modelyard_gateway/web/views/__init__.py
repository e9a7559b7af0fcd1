"""What each screen of the page shows. Rules, wording and plots are decided here, so that its scripts copy none.

These routes are the page's own, and change with it. `make lint` checks the scripts against their models.
"""

from fastapi import APIRouter

from modelyard_gateway.web.views import arena, fleet, quality, session, submissions

MODULES = (session, submissions, arena, fleet, quality)
router = APIRouter(prefix="/views", include_in_schema=False)
for module in MODULES:
    router.include_router(module.router)
