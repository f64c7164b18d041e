def write_score_page(*a): raise NotImplementedError
