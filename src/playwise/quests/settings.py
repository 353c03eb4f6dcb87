from playwise.core.settings import Section


class QuestSettings(Section):
    pass
