from playwise.core.settings import Section


class ReportSettings(Section):
    pass
