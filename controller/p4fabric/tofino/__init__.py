"""The Tofino driver. It follows open-p4studio's and Stratum's source, and has met no switch."""
