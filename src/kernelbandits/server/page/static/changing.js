// The forms that change a study.
