"""Why a flow was slow (Zeno), from the tables of INT."""
