"""The real encoder with faults added. It is apart from `faulty_learners.py`, which must not import torch."""

import os
import signal
import time

from faulty_learners import signal_file

from dragon_baseline.learners.encoder.backup import Backup
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.log import logger


class DiesAndIsLate(EncoderLearner):
    """It is killed after its first checkpoint. The second process hangs after the first part of the test split."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        save, predict, predicted = Backup.save, EncoderModel.predict_proba, []

        def save_and_die(*given, **named):
            save(*given, **named)
            if not signal_file("trained").exists():
                signal_file("trained").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        def predict_once(model, cases):
            if predicted:
                logger.info("Hanging")
                time.sleep(3600)
            predicted.append(cases)
            return predict(model, cases)

        Backup.save, EncoderModel.predict_proba = save_and_die, predict_once
