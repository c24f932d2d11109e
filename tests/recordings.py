"""The shared trajectory files, each with the options that it does not state itself."""

UNSTATED = {
    "juelich_bi_corr_400_b_03.txt": {},
    "juelich_bottleneck_040_c_56_h-.txt": {},
    "juelich_hermes_uo-180-180-070.txt": {"unit": "cm", "fps": 16},
    "juelich_pupils_00_01a.h5": {},
    "juelich_uni_corr_500_01.txt": {"unit": "m"},
    "jupedsim_bottleneck_cfsm.sqlite": {},
    "sumo_grid_5hz.fcd.xml": {},
    "ucy_students003.txt": {"unit": "m", "fps": 25},
    "ucy_zara01_obsmat.txt": {"unit": "m", "fps": 25},
    "vadere_bottleneck.traj": {},
}
