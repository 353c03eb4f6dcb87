from playwise.core.settings import Section


class CoachSettings(Section):
    pass
