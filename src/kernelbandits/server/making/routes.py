"""The routes that make a study."""

from fastapi import APIRouter

router = APIRouter()
