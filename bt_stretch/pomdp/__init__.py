"""Online POMDP planning with DESPOT (Ye, Somani, Hsu and Lee, JAIR 2017)."""

from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.files import load_model
from bt_stretch.pomdp.functions import next_random
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.search import Cancellation

__all__ = ["Agent", "Cancellation", "Model", "load_model", "next_random"]
