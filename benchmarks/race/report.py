Results = dict


def tables(r):
    return ""


def plot(r, p):
    pass
