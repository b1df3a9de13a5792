"""The routes of the forms that change a study."""

from fastapi import APIRouter

router = APIRouter(prefix="/page/changing")
