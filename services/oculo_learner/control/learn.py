"""A user's `learn`: the map first, and then the speeds, if the head has them and moves are left."""

from oculo.messages.learner import Learn, Learned
from oculo_learner.control.explore import explore
from oculo_learner.control.pursuit import survey
from oculo_learner.control.pursuit.timeline import DrivenHead
from oculo_learner.control.saccade import SaccadeController


def learn(controller: SaccadeController, head: DrivenHead, command: Learn) -> Learned:
    learned = explore(controller, command.moves, command.target)
    affordable = command.moves is None or command.moves - learned.moves >= survey.MOST_COMMANDS
    if learned.note or not (affordable and controller.map.calibration and controller.head.state().speeds):
        return learned
    commands, note = survey.learn_dynamics(controller, head)
    return learned.model_copy(
        update={"moves": learned.moves + commands, "warning": f"{learned.warning} {note}".strip()}
    )
